"""Copy the default models' prices out of genai-prices. Run it after changing either.

A first review then needn't load the whole list. Prices there depend on the date, so no
test compares the copy with its source.
"""

import msgspec

from codejury.domain.providers import PROVIDERS
from codejury.models.pricing import DEFAULT_PRICES, PRICED_BY_THE_HOUR, listed

if __name__ == "__main__":
    tariffs = {
        f"{provider.price_list} {model.name}": listed(provider.price_list, model.name)
        for provider in PROVIDERS.values()
        for model in provider.models
        if provider.price_list and provider.price_list not in PRICED_BY_THE_HOUR
    }
    lines = (msgspec.json.encode({key: tariff})[1:-1] for key, tariff in tariffs.items())
    DEFAULT_PRICES.write_bytes(b"{\n" + b",\n".join(lines) + b"\n}\n")
