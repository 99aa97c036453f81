heat_template_version: 2021-04-16

description: |
  Servers that are listed in a roster. The server loads plug-ins when it starts.

    pip install ./examples/plugin; stoker stop
    stoker up roster examples/plugin/roster.yaml

parameters:
  parent: {type: string, default: /tmp}
  count: {type: number, default: 2}

resources:
  roster:
    type: Example::Roster
    properties:
      parent: {get_param: parent}
      title: Our servers

  servers:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: count}
      resource_def:
        type: OS::Nova::Server
        properties:
          image: sandbox
          flavor: m1.small
          networks: [{network: private}]
    relationships:
      - listed_in: roster

outputs:
  roster:
    value: {get_resource: roster}
  addresses:
    value: {get_attr: [servers, first_address]}
