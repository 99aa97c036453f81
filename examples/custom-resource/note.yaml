heat_template_version: 2021-04-16

description: |
  A note that handler.py keeps. Another name replaces it.

    pip install cfnresponse
    mkdir notes; python examples/custom-resource/handler.py notes 8111 &
    stoker up note examples/custom-resource/note.yaml -p text=Hi

parameters:
  service: {type: string, default: "http://127.0.0.1:8111/"}
  name: {type: string, default: hello}
  text: {type: string, default: Hello}

resources:
  note:
    type: Custom::Note
    properties:
      ServiceToken: {get_param: service}
      ServiceTimeout: 30
      Name: {get_param: name}
      Text: {get_param: text}

outputs:
  path:
    value: {get_attr: [note, Path]}
