heat_template_version: 2021-04-16
description: The shop's web servers, as a template of their own.

parameters:
  pool: {type: string}
  subnet: {type: string}
  database: {type: string}
  database_port: {type: number}
  release: {type: string}
  scale_in_after: {type: number}

resources:
  web:
    type: OS::Heat::AutoScalingGroup
    relationships:
      - member_of: {target: {get_param: pool}, port: 8080, timeout: 15}
    properties:
      min_size: 2
      max_size: 4
      rolling_updates: {min_in_service: 2, max_batch_size: 1}
      resource:
        type: OS::Nova::Server
        properties:
          image: sandbox
          flavor: m1.small
          networks: [subnet: {get_param: subnet}]
          user_data_format: RAW
          user_data:
            str_replace:
              template: {get_file: web.sh}
              params:
                $release: {get_param: release}
                $host: {get_param: database}
                $port: {get_param: database_port}
  scaler:
    type: Stoker::Autoscaler
    properties:
      group: {get_resource: web}
      metric: {pool: {get_param: pool}}
      per_member: 10
      scale_in_after: {get_param: scale_in_after}
