"""The part of the CloudFormation API that guests and alarms use."""
