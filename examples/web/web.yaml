heat_template_version: 2021-04-16

description: A group of web servers, each with a floating IP.

parameters:
  count:
    type: number
    description: How many servers to run.
    default: 3
    constraints:
      - range: {min: 0}

resources:
  allow_http:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - {protocol: tcp, port_range_min: 80, port_range_max: 80}

  servers:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: count}
      resource_def:
        type: server.yaml
        properties:
          name: web-%index%
          security_group: {get_resource: allow_http}

outputs:
  urls:
    description: Each server's page.
    value: {get_attr: [servers, url]}
