- crds: [policy.karmada.io_clustertaintpolicies]
  fields:
    .: Taints Clusters by their conditions. A NoExecute taint moves what does not tolerate it to other members.
    spec.targetClusters: The members that it covers. Absent means all.
    spec.addOnConditions:
      description: The taints are added while all of these hold. An empty list never holds, nor does a condition that the Cluster lacks.
      maxItems: 32
    spec.removeOnConditions:
      description: The taints are removed while all of these hold, if a policy added them. Deleting the policy leaves them.
      maxItems: 32
    spec.addOnConditions.[].conditionType: &type {description: "A condition of the Cluster, such as Ready.", minLength: 1}
    spec.removeOnConditions.[].conditionType: *type
    spec.addOnConditions.[].operator: &operator {enum: [In, NotIn]}
    spec.removeOnConditions.[].operator: *operator
    spec.addOnConditions.[].statusValues: &values {minItems: 1}
    spec.removeOnConditions.[].statusValues: *values
    spec.addOnConditions.[].statusValues.[]: &status {enum: ["True", "False", Unknown]}
    spec.removeOnConditions.[].statusValues.[]: *status
    spec.taints:
      description: Each is known by its key and effect.
      maxItems: 32
    spec.taints.[].key:
      maxLength: 317
      pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
    spec.taints.[].value:
      maxLength: 63
      pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'
    spec.taints.[].effect: {enum: [NoSchedule, PreferNoSchedule, NoExecute]}
- crds: [remedy.karmada.io_remedies]
  fields:
    .: Lists actions in the status.remedyActions of Clusters, by their conditions, for other programs to take.
    spec.clusterAffinity: The members that it covers. Absent means all.
    spec.decisionMatches:
      description: It applies while any of these holds, or always if there are none. A condition that the Cluster lacks does not hold.
      maxItems: 32
    spec.decisionMatches.[].clusterConditionMatch.conditionStatus: {enum: ["True", "False", Unknown]}
    spec.actions:
      description: What to list, such as TrafficControl.
      maxItems: 32
    spec.actions.[]: {minLength: 1, maxLength: 253}
