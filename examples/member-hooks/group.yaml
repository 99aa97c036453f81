heat_template_version: 2021-04-16

description: |
  A group whose members are kept in an outside service's list, by two hooks.

    export HOOK_SECRET="whsec_$(head -c 24 /dev/urandom | base64)"
    python examples/member-hooks/registry.py 8900 &
    stoker up group examples/member-hooks/group.yaml -p secret="$HOOK_SECRET"
    stoker scale group servers 4
    curl http://127.0.0.1:8900/

convergence: {drift: repair, interval: 2}

parameters:
  registry: {type: string, default: "http://127.0.0.1:8900/"}
  secret: {type: string, hidden: true}
  release: {type: string, default: "1", description: A change replaces the servers.}

resources:
  servers:
    type: OS::Heat::AutoScalingGroup
    hooks:
      - events: [post-create, pre-delete]
        scope: members
        url: {get_param: registry}
        secret: {get_param: secret}
    properties:
      min_size: 2
      max_size: 9
      resource:
        type: OS::Nova::Server
        properties:
          image: sandbox
          flavor: m1.small
          user_data_format: RAW
          user_data: {list_join: [" ", ["#!/bin/sh\necho release", {get_param: release}]]}

  scale_out:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: servers}
      adjustment_type: change_in_capacity
      scaling_adjustment: 1

  scale_in:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: servers}
      adjustment_type: change_in_capacity
      scaling_adjustment: -1

outputs:
  scale_out_url: {value: {get_attr: [scale_out, signal_url]}}
  scale_in_url: {value: {get_attr: [scale_in, signal_url]}}
  ids: {value: {get_attr: [servers, refs]}}
  addresses: {value: {get_attr: [servers, outputs_list, first_address]}}
