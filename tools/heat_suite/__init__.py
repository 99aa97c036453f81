"""Run OpenStack's own Heat tests against any Heat v1 API endpoint, with no cloud.

    python tools/heat_suite DIR ENDPOINT [--only FILE] [--match REGEX] [--jobs N] [--out FILE]
    python tools/heat_suite ./peer http://127.0.0.1:8004/v1/demo --only conformance/suite.txt

The tests come from PyPI, installed into DIR/venv (the one heat_peer makes will do):
heat-tempest-plugin's API and functional tests, and heat_integrationtests from
openstack-heat.  They log in to Keystone first, so a stub on --identity-port gives
anyone a token and a catalog whose only service is ENDPOINT.  Exit status 0 means
that nothing failed and, with --only, that every test listed was found and passed.
"""
