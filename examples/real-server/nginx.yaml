heat_template_version: 2021-04-16
description: >
  A web server in the style of most public templates: cloud-init installs nginx, and says when it
  has. On the local cloud, it needs `stoker image build debian` and the setting local_egress.

parameters:
  image: {type: string, default: debian}
  flavor: {type: string, default: m1.small}
  network: {type: string, default: private}
  public_network: {type: string, default: public}

resources:
  firewall:
    type: OS::Neutron::SecurityGroup
    properties:
      rules: [{protocol: tcp, port_range_min: 80, port_range_max: 80}]

  port:
    type: OS::Neutron::Port
    properties:
      network: {get_param: network}
      security_groups: [get_resource: firewall]

  ip:
    type: OS::Neutron::FloatingIP
    properties:
      floating_network: {get_param: public_network}
      port_id: {get_resource: port}

  handle:
    type: OS::Heat::WaitConditionHandle

  server:
    type: OS::Nova::Server
    properties:
      name: web
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [port: {get_resource: port}]
      user_data_format: RAW
      user_data:
        str_replace:
          params: {NOTIFY: {get_attr: [handle, curl_cli]}}
          template: |
            #!/bin/sh -e
            apt-get update
            apt-get install -y nginx
            echo "Hello from $(hostname)" >/var/www/html/index.html
            NOTIFY --silent

  ready:
    type: OS::Heat::WaitCondition
    properties: {handle: {get_resource: handle}, timeout: 600}

outputs:
  url:
    description: The page. On OpenStack, where a floating IP moves no port, it is at port 80.
    value:
      make_url:
        scheme: http
        host: {get_attr: [ip, floating_ip_address]}
        port:
          yaql:
            expression: $.data.get(forwarded_ports, {}).get("80", 80)
            data: {get_attr: [ip, show]}
