"""What the types for outside services share: connections, and HTTP under the egress policy.

They use the public plug-in interface alone, as anyone's plug-in could.
"""

TYPES = {
    "AWS::CloudFormation::CustomResource": "stoker.providers.webhook.custom:CustomResource",
    "Custom::*": "stoker.providers.webhook.custom:CustomResource",
    "Stoker::Autoscaler": "stoker.providers.autoscaler:Autoscaler",
    "Stoker::DNS::RecordSet": "stoker.providers.dns.records:RecordSet",
    "Stoker::DNS::Zone": "stoker.providers.dns.zone:Zone",
    "Stoker::Etcd::Tree": "stoker.providers.etcd.tree:Tree",
    "Stoker::IPAM::Address": "stoker.providers.ipam.address:Address",
    "Stoker::IPAM::Pool": "stoker.providers.ipam.pool:Pool",
    "Stoker::Lookup": "stoker.providers.lookup:Lookup",
    "Stoker::Puppet::Settings": "stoker.providers.puppet.settings:Settings",
}
