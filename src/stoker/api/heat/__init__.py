"""Heat's v1 API, under `/v1/PROJECT`."""
