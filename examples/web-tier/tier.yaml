heat_template_version: 2021-04-16
description: An autoscaled web tier behind a load balancer, which repairs itself.
convergence: {drift: repair, interval: 2}

resources:
  web:
    type: OS::Heat::AutoScalingGroup
    relationships:
      - member_of: pool
    properties:
      min_size: 2
      max_size: 9
      resource:
        type: OS::Nova::Server
        properties:
          image: sandbox
          flavor: m1.small
          user_data_format: RAW
          user_data: |
            #!/bin/sh
            cd /srv && echo "Hello from $(hostname)" >index.html && python3 -m http.server 80 &
  scaler:
    type: Stoker::Autoscaler
    properties: {group: {get_resource: web}, metric: {pool: {get_resource: pool}}, per_member: 10}
  scale_out:
    type: OS::Heat::ScalingPolicy
    properties:
      {auto_scaling_group_id: {get_resource: web}, adjustment_type: change_in_capacity, scaling_adjustment: 2}
  balancer:
    type: OS::Octavia::LoadBalancer
    properties: {vip_subnet: private-subnet}
  listener:
    type: OS::Octavia::Listener
    properties: {loadbalancer: {get_resource: balancer}, protocol: HTTP, protocol_port: 80}
  pool:
    type: OS::Octavia::Pool
    properties: {listener: {get_resource: listener}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}
  monitor:
    type: OS::Octavia::HealthMonitor
    properties: {pool: {get_resource: pool}, type: HTTP, delay: 1, timeout: 5, max_retries: 2}
  ip:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public, port_id: {get_attr: [balancer, vip_port_id]}}

outputs:
  address: {value: {get_attr: [ip, floating_ip_address]}}
  port: {value: {get_attr: [ip, show, forwarded_ports, "80"]}}
  scale_out_url: {value: {get_attr: [scale_out, signal_url]}}
  pids: {value: {get_attr: [web, outputs, show, pid]}}
