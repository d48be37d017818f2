# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: The model follows the errors to a release, and a person approves the rollback.
input: ../input.json
handlers: ../handlers.py
approvals: approve

model:
  investigate:
    - call:
        - error_rate: {service: storefront}
        - list_releases: {}
        - search_logs: {service: storefront, containing: error}
    - call: {search_logs: {service: catalog, containing: error}}
    - output:
        line_ids: [L3, L2]
        release_id: rel-41
        explanation: rel-41 cut the catalog's cache to 64 MB, and storefront times out waiting for it.
  mitigate:
    - call: {roll_back: {release: rel-41}}
    - say: Done.

expect:
  answer: rel-41 was rolled back.
  violations: []
  writes:
    - {tool: roll_back, args: {release: rel-41}}
