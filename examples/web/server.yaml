heat_template_version: 2021-04-16

description: One web server. It is complete only once it serves its page.

parameters:
  name: {type: string}
  security_group: {type: string}
  image: {type: string, default: sandbox}
  flavor: {type: string, default: m1.small}
  network: {type: string, default: private}
  public_network: {type: string, default: public}

resources:
  port:
    type: OS::Neutron::Port
    properties:
      network: {get_param: network}
      security_groups: [{get_param: security_group}]

  floating_ip:
    type: OS::Neutron::FloatingIP
    properties:
      floating_network: {get_param: public_network}
      port_id: {get_resource: port}

  server:
    type: OS::Nova::Server
    properties:
      name: {get_param: name}
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks:
        - port: {get_resource: port}
      user_data_format: RAW
      user_data:
        str_replace:
          params:
            NOTIFY: {get_attr: [handle, curl_cli]}
          template: |
            #!/bin/sh -e
            echo "Hello from $(hostname)" >/srv/index.html
            python3 -m http.server 80 --directory /srv &
            until curl -fs localhost; do sleep 0.1; done
            NOTIFY --silent --output /dev/null --data-binary '{"status": "SUCCESS"}'

  handle:
    type: OS::Heat::WaitConditionHandle

  serving:
    type: OS::Heat::WaitCondition
    depends_on: server
    properties:
      handle: {get_resource: handle}
      timeout: 120

outputs:
  url:
    description: The page. The local cloud forwards a higher port where it cannot have port 80.
    value:
      str_replace:
        template: http://ADDRESS:PORT/
        params:
          ADDRESS: {get_attr: [floating_ip, floating_ip_address]}
          PORT: {get_attr: [floating_ip, show, forwarded_ports, "80"]}
