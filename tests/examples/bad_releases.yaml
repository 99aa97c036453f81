heat_template_version: 2021-04-16
description: A tier with every sort of release. A server answers 500 while one of its releases is "bad".
convergence: {interval: 0.5}
parameters:
  server: {type: string, default: good}
  policy: {type: string, default: REBUILD}
  component: {type: string, default: good}
  deployment: {type: string, default: good}
  by_hand: {type: string, default: good}
  patience: {type: number, default: 600}

resources:
  web:
    type: OS::Heat::ResourceGroup
    update_policy: {rolling_update: {max_batch_size: 1}}
    properties:
      count: 2
      resource_def:
        type: OS::Nova::Server
        properties:
          image: sandbox
          flavor: m1.small
          user_data_format: SOFTWARE_CONFIG
          user_data_update_policy: {get_param: policy}
          user_data: {str_replace: {template: {get_file: app.sh}, params: {RELEASE: {get_param: server}}}}
  config:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      inputs: [name: part, name: release]
      config: |
        #!/bin/sh
        echo "$release" >"/srv/$part.release"
  app:
    type: Stoker::Component
    update_policy: {rolling_update: {max_batch_size: 1}}
    properties: {config: {get_resource: config}, inputs: {part: app, release: {get_param: component}}}
    relationships:
      - hosted_on: web
      - member_of: {target: pool, port: 8080, timeout: {get_param: patience}}
  settings:
    type: OS::Heat::SoftwareDeploymentGroup
    update_policy: {rolling_update: {max_batch_size: 1}}
    properties:
      servers: {get_attr: [web, refs_map]}
      config: {get_resource: config}
      input_values: {part: settings, release: {get_param: deployment}}
  plain:
    type: OS::Heat::ResourceGroup
    update_policy: {rolling_update: {max_batch_size: 1}}
    properties:
      count: 2
      resource_def:
        type: member.yaml
        properties:
          pool: {get_resource: pool}
          script: {str_replace: {template: {get_file: app.sh}, params: {RELEASE: {get_param: by_hand}}}}
  balancer: {type: OS::Octavia::LoadBalancer, properties: {vip_subnet: private-subnet}}
  listener:
    type: OS::Octavia::Listener
    properties: {loadbalancer: {get_resource: balancer}, protocol: HTTP, protocol_port: 80}
  pool:
    type: OS::Octavia::Pool
    properties: {listener: {get_resource: listener}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}
  monitor:
    type: OS::Octavia::HealthMonitor
    properties: {pool: {get_resource: pool}, type: HTTP, delay: 1, timeout: 10, max_retries: 2}
  ip:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public, port_id: {get_attr: [balancer, vip_port_id]}}

outputs:
  address: {value: {get_attr: [ip, floating_ip_address]}}
  port: {value: {get_attr: [ip, show, forwarded_ports, "80"]}}
  admin: {value: {get_attr: [balancer, show, admin_socket]}}
