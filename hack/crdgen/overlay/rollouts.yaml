- crds: [navarch.io_rolloutpolicies, navarch.io_clusterrolloutpolicies]
  columns:
  - {name: Objects, type: integer, jsonPath: .status.objects}
  - {name: On-Failure, type: string, jsonPath: .spec.onFailure}
  - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
  - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
  - &age {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
  fields:
    .: Sends changes to members stage by stage, and takes back those that fail.
    spec.resourceSelectors: The objects whose changes are staged.
    spec.stages:
      description: In order. A member belongs to the first stage that matches it, and the others go last.
      x-kubernetes-validations:
      - rule: self.all(s, self.exists_one(other, other.name == s.name))
        message: each stage needs a name of its own
    spec.stages.[].clusters: The stage's members. Empty means all that no earlier stage has.
    spec.stages.[].soak:
      description: How long each member must stay healthy.
      <<: &duration
        maxLength: 48
        pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
    spec.stages.[].maxConcurrent:
      description: How many members may be updating or soaking at once, as a count or a percentage. With none, all may.
    spec.stages.[].approval: Manual waits for navarch rollout approve, for each revision.
    spec.progressDeadline:
      description: How long each member has to become healthy.
      <<: *duration
      x-kubernetes-validations:
      - rule: duration(self) >= duration('1s')
        message: progressDeadline must be at least 1s
    spec.onFailure: Rollback returns every member to the last good revision. Pause leaves them as they are.
    spec.onUnreachable: Wait holds a stage until its unreachable members are back. Skip goes on without them.
    spec.revisionHistoryLimit: How many revisions are kept. Those in use are kept whatever it is.

- crds: [navarch.io_stagedrollouts]
  columns:
  - {name: Revision, type: integer, jsonPath: .status.revision}
  - {name: Phase, type: string, jsonPath: .status.phase}
  - {name: Stage, type: string, jsonPath: .status.stage}
  - {name: Reason, type: string, jsonPath: .status.reason}
  - *age
  fields:
    .: The state of one object's rollouts. Navarch creates it, and navarch rollout reads and steers it.
    spec.resource:
      description: The object.
      x-kubernetes-validations:
      - {rule: self == oldSelf, message: spec.resource cannot be changed}
    spec.paused: Starts no further member.
    spec.retry: The number of a revision that failed or was undone, to start it afresh.
    spec.undo: Returns every member to the revision to, or the last good one, while the template's revision is from.

- crds: [navarch.io_rolloutrevisions]
  fields:
    .: One revision of a staged object, which can hold a Secret's data. Navarch writes it; do not edit it.

- crds: [navarch.io_rolloutapprovals]
  columns:
  - {name: Rollout, type: string, jsonPath: .spec.rollout}
  - {name: Stage, type: string, jsonPath: .spec.stage}
  - {name: Approver, type: string, jsonPath: .spec.approver}
  - *age
  fields:
    .: Lets one revision into one stage. The right to create it is the right to approve.
    spec:
      x-kubernetes-validations:
      - {rule: self == oldSelf, message: 'an approval cannot be changed: create another'}
    spec.rollout: The name of a StagedRollout in this namespace.
    spec.revision: The name of the last revision in that rollout's status.history.
    spec.approver: The name of the user who creates it.
