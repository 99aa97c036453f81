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
