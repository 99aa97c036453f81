"""Tables, migrations and encryption. All SQL is here.

Each module holds the queries for one sort of record, as functions of a `Transaction`. Columns hold
what is searched or listed, and never a secret. A record's other fields are encrypted together, in
the column named `sealed`.
"""
