"""Resources that a web service manages, by CloudFormation's custom resource protocol."""
