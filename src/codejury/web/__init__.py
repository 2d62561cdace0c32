"""The dashboard and the API: parse, call one function below, render."""
