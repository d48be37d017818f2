# yaml-language-server: $schema=../../grammar/contract.schema.json
ptc: 1
name: on-call
description: Investigate an alert. The model chooses where to look and what to cite; the guard quotes and counts.
model: gpt-5.6-terra

input:
  alert: string(1..500)
  service: string
  fired_at: datetime

types:
  Line: {id: string, service: string, at: datetime, text: string}
  Release: {id: string, service: string, at: datetime, change: string}

tools:
  search_logs:
    description: Return the first 20 lines of the last hour that a service logged and that contain a text.
    effect: read
    args: {service: string, containing: string}
    returns: {lines: list<Line>}
  error_rate:
    description: Return the share of a service's requests that failed, for each five minutes of the last hour.
    effect: read
    args: {service: string}
    returns: {shares: list<number(0..1)>(1..)}
  list_releases:
    description: List today's releases of all services.
    effect: read
    returns: {releases: list<Release>}
  roll_back:
    description: Undo a release.
    effect: write
    args: {release: string}

stages:
  investigate:
    mode: direct
    goal: Find the cause of the alert, and cite the log lines that show it. Name a release only if it is to blame.
    tools:
      search_logs:
      error_rate:
        allow: args.service == input.service
      list_releases:
    budget: {calls: 30}
    output:
      line_ids: list<string>(1..5)
      release_id: string | null
      explanation: string(..400) "one or two sentences"
      evidence: list<Line>
      release: Release | null
      peak: number
    let:
      lines: "{line.id: line for line in calls.search_logs[*].result.lines[*]}"
      releases: "{release.id: release for release in calls.list_releases[0].result.releases}"
    computed:
      evidence: "[lines[id] for id in unique(output.line_ids)]"
      release: releases[output.release_id] if output.release_id != null else null
      peak: max(calls.error_rate[0].result.shares)
    # No rule can say where to look, which lines matter or what they mean. That is the model's judgement.
    unchecked: [calls.search_logs, line_ids, release_id, explanation]
    ensure:
      releases_were_read: len(calls.list_releases) == 1
      rate_was_read: len(calls.error_rate) == 1
      release_fits_the_evidence: >-
        output.release == null
        or output.release.at <= input.fired_at
        and any(line.service == output.release.service and line.at >= output.release.at for line in output.evidence)
    answer:
      template: |
        Errors in {input.service} peaked at {output.peak:.1%}. Release to blame: {output.release.id if output.release != null else null}.
        The model's reading: {output.explanation}
        {join(["> " + line.service + ": " + line.text for line in output.evidence], "\n")}
    handoff:
      - when: output.release != null
        to: mitigate

  mitigate:
    mode: direct
    goal: Roll back the release that is to blame.
    tools:
      roll_back:
        allow: args.release == stages.investigate.release.id
    ensure:
      was_tried: len(calls.roll_back) + len(errors.roll_back) == 1
    answer:
      template: |
        {stages.investigate.release.id} {"was" if len(calls.roll_back) == 1 else "was NOT"} rolled back.
        The model's reading: {stages.investigate.explanation}
        {join(["> " + line.service + ": " + line.text for line in stages.investigate.evidence], "\n")}
