"""Replay recorded cases against any Heat v1 API server and compare with Heat's answers.

    python tools/replay ENDPOINT CASES... [--match REGEX] [--token T] [--at-least PERCENT] [-v]

CASES is a JSON file (or .json.gz): a list of cases. A case holds its template inline
("template", "files") or names one beside the cases file ("path"), and says what Heat did:

    "accepted": true     POST /validate answered 200
    "outputs": {...}     the stack was created and had these outputs
    "refused": "why"     create was refused or failed, or an output had an error.
                         Any clear refusal matches; a 5xx never does.

With --record the server's answers are written into CASES. Needs PyYAML.
"""
