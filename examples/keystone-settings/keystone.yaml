heat_template_version: 2021-04-16

description: Keystone's settings, from parameters through Puppet and Hiera into etcd.

convergence:
  drift: repair

parameters:
  token_expiration: {type: number, default: 3600}
  etcd: {type: string, default: "http://127.0.0.1:2379"}

resources:
  puppet:
    type: Stoker::Puppet::Settings
    properties:
      classes: [keystone]
      hieradata:
        - keystone::token_expiration: {get_param: token_expiration}
        - keystone::token_expiration: 86400
          keystone::logging::log_dir: <SERVICE DEFAULT>

  published:
    type: Stoker::Etcd::Tree
    properties:
      endpoints: [{get_param: etcd}]
      prefix: /config
      values: {get_attr: [puppet, settings]}
