"""What becomes of a finding: it is grounded, merged, dated and learned from."""
