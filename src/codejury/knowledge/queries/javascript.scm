(field_definition) @declarator
