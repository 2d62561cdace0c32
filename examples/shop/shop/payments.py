import os


def headers():
    key = os.environ["PAYMENTS_KEY"]
    return {"Authorization": f"Bearer {key}"}
