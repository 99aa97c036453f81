heat_template_version: 2021-04-16

description: |
  A group whose size follows a key in etcd, which must be running.

    stoker up workers examples/lookup/workers.yaml -p etcd=http://127.0.0.1:2379
    etcdctl put /workers/count 3
    sleep 6; stoker outputs workers

convergence:
  interval: 5

parameters:
  etcd: {type: string, default: "http://127.0.0.1:2379"}

resources:
  size:
    type: Stoker::Lookup
    properties:
      etcd:
        endpoints: [{get_param: etcd}]
        key: /workers/count
      default: 1

  workers:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_attr: [size, value]}
      resource_def:
        type: OS::Heat::Value
        properties:
          value: worker-%index%

outputs:
  workers:
    value: {get_attr: [workers, value]}
