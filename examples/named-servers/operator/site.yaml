# Start the name server of ../knot.conf, and then:
#   stoker stop; export STOKER_ENVIRONMENT_DIR=examples/named-servers/operator
#   stoker up web examples/web/web.yaml; kdig @127.0.0.1 -p 5353 web-0.example.org

resource_registry:
  OS::Nova::Server: server.yaml
  OS::Neutron::Port: port.yaml

locked: [OS::Nova::Server, OS::Neutron::Port]

parameter_defaults:
  site_zone: example.org
  site_range: 10.0.0.128/26

connections:
  site_dns:
    server: 127.0.0.1
    port: 5353
    tsig: {name: stoker, secret: YSBrZXkgZm9yIHRoaXMgZXhhbXBsZSwgbm8gb3RoZXI=}
