openapi: 3.1.0
info:
  title: Stoker
  description: Stoker's own routes. Heat's are at /v1/PROJECT, and Heat's reference describes them.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security: [{token: []}]

x-shared:
  - &project {$ref: "#/components/parameters/project"}
  - &name {$ref: "#/components/parameters/name"}
  - &resource {$ref: "#/components/parameters/resource"}
  - &instance {$ref: "#/components/parameters/instance"}
  - &abandon {$ref: "#/components/parameters/abandon"}
  - &error {$ref: "#/components/responses/Error"}
  - &accepted {"202": {$ref: "#/components/responses/Accepted"}, default: *error}
  - &findings {"200": {$ref: "#/components/responses/Findings"}, default: *error}
  - &plan {"200": {$ref: "#/components/responses/Plan"}, default: *error}
  - &taken {"200": {description: It is stored.}, default: *error}
  - &stack_body {$ref: "#/components/requestBodies/Stack"}
  - &any_body {content: {application/json: {schema: {}}}}
  - &own_token [{token: []}, {tokenInQuery: []}]
  - &text {type: string}
  - &maybe_text {type: [string, "null"]}
  - &integer {type: integer}
  - &flag {type: boolean}
  - &map {type: object}
  - &texts {type: array, items: *text}
  - &time {type: number, description: Seconds since 1970.}
  - &maybe_time {type: [number, "null"], description: Seconds since 1970.}
  - &events {type: array, items: {$ref: "#/components/schemas/Event"}}
  - &steps {type: array, items: {$ref: "#/components/schemas/Step"}}
  - &diagnostics {type: array, items: {$ref: "#/components/schemas/Diagnostic"}}

paths:
  /:
    get:
      operationId: version
      summary: The server's version
      responses:
        "200":
          description: The version.
          content: {application/json: {schema: {properties: {version: *text}}}}
        default: *error
  /openapi.json:
    get:
      operationId: openapi
      summary: This document
      security: []
      responses: {"200": {description: This document.}}
  /projects/{project}/stacks:
    parameters: [*project]
    get:
      operationId: listStacks
      summary: The project's stacks, by name
      responses:
        "200":
          description: The stacks.
          content:
            application/json:
              schema: {properties: {stacks: {type: array, items: {$ref: "#/components/schemas/Summary"}}}}
        default: *error
    post: {operationId: createStack, summary: Create a stack, requestBody: *stack_body, responses: *accepted}
  /projects/{project}/stacks/{name}:
    parameters: [*project, *name]
    get:
      operationId: showStack
      summary: A stack and all its resources, with secrets masked
      responses:
        "200":
          description: The stack.
          content: {application/json: {schema: {$ref: "#/components/schemas/Stack"}}}
        default: *error
    put: {operationId: updateStack, summary: Update a stack, requestBody: *stack_body, responses: *accepted}
    delete: {operationId: deleteStack, summary: Delete a stack, parameters: [*abandon], responses: *accepted}
  /projects/{project}/stacks/{name}/plan:
    parameters: [*project, *name]
    post: {operationId: plan, summary: What a create or an update would do, requestBody: *stack_body, responses: *plan}
  /projects/{project}/stacks/{name}/plan-delete:
    parameters: [*project, *name]
    get: {operationId: planDelete, summary: What a delete would do, parameters: [*abandon], responses: *plan}
  /projects/{project}/stacks/{name}/import:
    parameters: [*project, *name]
    get:
      operationId: isImported
      summary: Whether the stack with this id has been imported
      responses:
        "200": {description: The answer., content: {application/json: {schema: *map}}}
        default: *error
    post:
      operationId: importStack
      summary: Adopt adopt_stack_data with its ids and paused, or with dry_run only check it
      requestBody: *stack_body
      responses:
        <<: *accepted
        "200": {description: What a dry run found., content: {application/json: {schema: *map}}}
  /projects/{project}/stacks/{name}/export:
    parameters: [*project, *name]
    get:
      operationId: exportStack
      summary: The stack in Heat's adopt format, with its secrets
      responses:
        "200": {description: The adopt data., content: {application/json: {schema: *map}}}
        default: *error
  /projects/{project}/stacks/{name}/cancel:
    parameters: [*project, *name]
    post:
      operationId: cancel
      summary: End the running operation
      requestBody: {content: {application/json: {schema: {properties: {rollback: *flag}}}}}
      responses: *accepted
  /projects/{project}/stacks/{name}/drift:
    parameters: [*project, *name]
    post: {operationId: drift, summary: Look at the real resources now, responses: *findings}
  /projects/{project}/stacks/{name}/pause:
    parameters: [*project, *name]
    post: {operationId: pause, summary: Stop background work, responses: *findings}
  /projects/{project}/stacks/{name}/resume:
    parameters: [*project, *name]
    post: {operationId: resume, summary: Restart background work, responses: *findings}
  /projects/{project}/stacks/{name}/outputs:
    parameters: [*project, *name]
    get:
      operationId: outputs
      summary: The outputs, with their secrets
      responses:
        "200":
          description: The outputs.
          content: {application/json: {schema: {properties: {outputs: *map, output_errors: *map}}}}
        default: *error
  /projects/{project}/stacks/{name}/graph:
    parameters: [*project, *name]
    get:
      operationId: graph
      summary: Resources, dependencies and relationships
      responses:
        "200":
          description: The graph. An edge's kind is depends_on, or the name of a relationship.
          content:
            application/json:
              schema:
                properties:
                  resources: {type: array, items: {properties: {resource: *text, type: *text, within: *maybe_text}}}
                  edges: {type: array, items: {properties: {from: *text, to: *text, kind: *text}}}
        default: *error
  /projects/{project}/stacks/{name}/events:
    parameters: [*project, *name]
    get:
      operationId: events
      summary: The events of the stack and of all nested in it, oldest first
      parameters: [{name: after, in: query, schema: *integer, description: The `after` of the last answer.}]
      responses:
        "200":
          description: Up to 5,000 events. `more` is also true while an operation runs.
          content:
            application/json:
              schema:
                properties: {stack: {$ref: "#/components/schemas/Summary"}, events: *events, after: *integer, more: *flag}
        default: *error
  /projects/{project}/stacks/{name}/timeline:
    parameters: [*project, *name]
    get:
      operationId: timeline
      summary: An operation's steps, and the background changes until the next one
      parameters: [{name: operation, in: query, schema: *text, description: The last one by default.}]
      responses:
        "200":
          description: The timeline. A change with no steps is a remark, such as that drift was seen.
          content:
            application/json:
              schema:
                properties:
                  operations: {type: array, items: {$ref: "#/components/schemas/Operation"}}
                  operation: {$ref: "#/components/schemas/Operation"}
                  steps: *steps
                  background: {type: array, items: {properties: {time: *time, cause: *text, steps: *steps}}}
                  now: {<<: *time, description: "The server's clock, until the operation ends."}
        default: *error
  /projects/{project}/stacks/{name}/resources/{resource}:
    parameters: [*project, *name, *resource]
    get:
      operationId: showResource
      summary: One resource, with secrets masked
      responses:
        "200":
          description: The resource.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Resource"
                properties:
                  properties: *map
                  watched: {<<: *flag, description: Whether it is looked at for drift.}
                  attributes: *map
                  finding: {oneOf: [{$ref: "#/components/schemas/Finding"}, {type: "null"}]}
                  size: {type: [integer, "null"], description: Of a group that can be scaled.}
                  has_log: *flag
                  events: *events
        default: *error
  /projects/{project}/stacks/{name}/resources/{resource}/scale:
    parameters: [*project, *name, *resource]
    post:
      operationId: scale
      summary: Resize a group
      requestBody:
        required: true
        content: {application/json: {schema: {required: [size], properties: {size: *integer, remove: *texts}}}}
      responses: *accepted
  /projects/{project}/stacks/{name}/resources/{resource}/signal:
    parameters: [*project, *name, *resource]
    post:
      operationId: signal
      summary: Signal a resource, or clear a hook with unset_hook
      requestBody: *any_body
      responses: *accepted
  /projects/{project}/stacks/{name}/servers/{server}:
    parameters: [*project, *name, {name: server, in: path, required: true, schema: *text}]
    get:
      operationId: showServer
      summary: A server's id and boot log
      parameters: [{name: log, in: query, schema: *flag}]
      responses:
        "200":
          description: The server.
          content: {application/json: {schema: {properties: {resource: *text, id: *text, log: *maybe_text, cloud: *map}}}}
        default: *error
  /projects/{project}/stacks/{name}/servers/{server}/restart:
    parameters: [*project, *name, {name: server, in: path, required: true, schema: *text}]
    post:
      operationId: restartServer
      summary: Restart a server, on its own disk
      responses: *accepted
  /projects/{project}/tickets:
    parameters: [*project]
    post:
      operationId: issueTicket
      summary: A ticket that stands for this request's token, once and for two minutes
      responses:
        "201": {description: The ticket., content: {application/json: {schema: {properties: {ticket: *text}}}}}
        default: *error
  /sessions:
    post:
      operationId: redeemTicket
      summary: Exchange a ticket for its token
      security: []
      requestBody: {required: true, content: {application/json: {schema: {properties: {ticket: *text}}}}}
      responses:
        "200": {description: The token., content: {application/json: {schema: {properties: {token: *text}}}}}
        default: *error
  /signals/{instance}:
    parameters: [*instance]
    post: &signal
      operationId: postSignal
      summary: Signal a resource, with its own token
      security: *own_token
      requestBody: *any_body
      responses: *taken
    put: {<<: *signal, operationId: putSignal}
  /signals/{instance}/changed:
    parameters: [*instance]
    post:
      operationId: reportChange
      summary: Have Stoker look at a resource now, with that resource's own token
      security: *own_token
      responses: *taken
  /hooks/{instance}/{hook}:
    parameters: [*instance, {name: hook, in: path, required: true, schema: *text}]
    post:
      operationId: answerHook
      summary: Clear or veto a pushed hook, at its callback_url
      security: *own_token
      requestBody: {content: {application/json: {schema: {properties: {status: {enum: [SUCCESS, FAILED]}, reason: *text}}}}}
      responses: *taken
  /answers/{instance}/{box}:
    parameters: [*instance, {name: box, in: path, required: true, schema: *text}]
    put:
      operationId: answerRequest
      summary: Answer a custom resource's request, at its ResponseURL
      security: *own_token
      requestBody: {required: true, content: {application/json: {schema: *map}}}
      responses: *taken
  /metadata/{instance}:
    parameters: [*instance]
    get:
      operationId: metadata
      summary: A server's metadata and deployments
      security: *own_token
      parameters:
        - {name: wait, in: query, schema: *flag, description: Hold a 304 back for up to 30 s.}
        - {name: If-None-Match, in: header, schema: *text}
      responses:
        "200": {description: The metadata., content: {application/json: {schema: *map}}}
        "304": {description: It has not changed.}
        default: *error

components:
  securitySchemes:
    token: {type: apiKey, in: header, name: X-Auth-Token}
    tokenInQuery: {type: apiKey, in: query, name: token}
  parameters:
    project: {name: project, in: path, required: true, schema: *text}
    name: {name: name, in: path, required: true, schema: *text, description: A stack's name or id.}
    resource: {name: resource, in: path, required: true, schema: *text, description: "A path, such as web.m1.server."}
    instance: {name: instance, in: path, required: true, schema: *text}
    abandon: {name: abandon, in: query, schema: *flag, description: "Forget the stack, and leave its resources."}
  requestBodies:
    Stack:
      required: true
      content:
        application/json:
          schema:
            type: object
            properties:
              stack_name: {<<: *text, description: For a create.}
              template: {type: [string, object]}
              template_name: {<<: *text, description: Its name in diagnostics.}
              files: *map
              environment: {type: [string, object]}
              environment_files: {<<: *texts, description: Names in files.}
              parameters: *map
              clear_parameters: *texts
              tags: {type: [string, array]}
              timeout_mins: *integer
              disable_rollback: *flag
              cloud: {<<: *text, description: For a create.}
              existing: {<<: *flag, description: Keep what is not given again.}
              repair: {<<: *flag, description: Also undo drift.}
              after_operation: {<<: *text, description: "From a plan: refuse with 409 if the stack has been updated since."}
              adopt_stack_data: {type: [string, object]}
              dry_run: {<<: *flag, description: For an import.}
  responses:
    Accepted:
      description: It is stored, and will be done. Its events begin at `after`.
      content: {application/json: {schema: {properties: {id: *text, name: *text, after: *integer}}}}
    Findings:
      description: The stack's health, and each resource that is not as it should be.
      content:
        application/json:
          schema:
            properties:
              health: {$ref: "#/components/schemas/Health"}
              resources: {type: array, items: {$ref: "#/components/schemas/Finding"}}
    Plan:
      description: The changes. `stack` is null for a create.
      content:
        application/json:
          schema:
            properties:
              stack: {type: [object, "null"], properties: {id: *text, operation: *text}}
              changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
              unchanged: *integer
              diagnostics: *diagnostics
    Error:
      description: A refusal, in Heat's shape. After a 503, try again.
      content:
        application/json:
          schema:
            properties:
              code: *integer
              title: *text
              explanation: *text
              error: {properties: {type: *text, message: *text, traceback: {type: "null"}, diagnostics: *diagnostics}}
  schemas:
    Health: {enum: [converged, converging, paused, held, degraded, drifted, contested, failing]}
    Summary:
      properties:
        id: *text
        name: *text
        status: *text
        reason: *text
        health: {$ref: "#/components/schemas/Health"}
        created_at: {type: string, format: date-time}
        updated_at: {type: [string, "null"], format: date-time}
    Stack:
      $ref: "#/components/schemas/Summary"
      properties:
        description: *text
        cloud: *text
        paused: *flag
        after: {<<: *integer, description: The number of its last event.}
        parameters: *map
        outputs: *map
        output_errors: *map
        resources: {type: array, items: {$ref: "#/components/schemas/Resource"}}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        waiting_for: *texts
        hooks:
          type: array
          items: {properties: {resource: *text, hook: *text, receivers: &receivers {type: array, items: {properties: {host: *text, state: *text}}}}}
        failing_sinks: *receivers
    Resource:
      properties: {resource: *text, within: *maybe_text, type: *text, status: *text, reason: *text, id: *text}
    Finding:
      type: object
      properties:
        resource: *text
        type: *text
        health: {$ref: "#/components/schemas/Health"}
        reason: *text
        differences: {type: array, items: {properties: {property: *text, wanted: {}, actual: {}}}}
    Event:
      properties: {id: *integer, time: *time, resource: *maybe_text, type: *text, status: *text, reason: *text}
    Operation:
      properties: {id: *text, action: *text, status: *text, started_at: *time, ended_at: *maybe_time}
    Step:
      properties:
        resource: *text
        action: *text
        status: *text
        ready_at: *time
        started_at: *time
        ended_at: *maybe_time
        after: {<<: *maybe_text, description: "Of the resources that it waited for, the last to end."}
        notes: {type: array, items: {properties: {time: *time, text: *text}}}
    Change:
      properties:
        resource: *text
        type: *text
        action: *text
        certain: *flag
        destroys: {<<: *flag, description: "It deletes, replaces or interrupts the resource."}
        reason: *text
        deletes_first: *flag
        simulated: *text
        causes:
          type: array
          items:
            properties: {property: *text, before: {}, after: {}, effect: {enum: [harmless, disruptive, replacing]}, certain: *flag}
    Diagnostic:
      properties:
        severity: {enum: [error, warning, note]}
        message: *text
        hint: *maybe_text
        file: *maybe_text
        line: {type: [integer, "null"]}
        column: {type: [integer, "null"]}
