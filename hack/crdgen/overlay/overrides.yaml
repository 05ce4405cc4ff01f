- crds: [policy.karmada.io_overridepolicies, policy.karmada.io_clusteroverridepolicies]
  fields:
    .: Changes the copies that some members get of objects on the hub.
    spec.resourceSelectors:
      description: The objects whose copies are changed. Any one selector may match. Empty means all.
      maxItems: 1000
    spec.resourceSelectors.[].apiVersion: The object's group and version, such as apps/v1. Only the group must match.
    spec.resourceSelectors.[].kind: The object's kind.
    spec.resourceSelectors.[].namespace: Empty means the policy's own, or for a cluster-wide policy all.
    spec.resourceSelectors.[].name: Selects one object. With it, labelSelector is not consulted.
    spec.resourceSelectors.[].labelSelector: Selects objects by the labels that they have on the hub.
    spec.targetCluster: The old form of one rule's targetCluster. Use overrideRules.
    spec.overriders: The old form of one rule's overriders. Use overrideRules.
    spec.overrideRules:
      description: Applied in order, each in the members that it targets.
      maxItems: 1000
    spec.overrideRules.[].targetCluster: The members that get this rule. All of its parts must agree. Absent means all.
    spec.overrideRules.[].targetCluster.clusterNames: Only these members.
    spec.overrideRules.[].targetCluster.exclude: Never these members.
    spec.overrideRules.[].targetCluster.labelSelector: Members by their Cluster's labels.
    spec.overrideRules.[].targetCluster.fieldSelector: Members by provider, region or zone, with In or NotIn.
    spec.overrideRules.[].overriders: Applied in the order image, command, args, labels, annotations, field, plaintext.
    spec.overrideRules.[].overriders.imageOverrider: Changes one part of the image of every container and init container.
    spec.overrideRules.[].overriders.imageOverrider.[].predicate: Changes only the image at this path, in an object of any kind.
    spec.overrideRules.[].overriders.imageOverrider.[].predicate.path: A JSON pointer, such as /spec/template/spec/containers/0/image.
    spec.overrideRules.[].overriders.imageOverrider.[].component: The part of registry/repository:tag to change. Tag covers the digest too.
    spec.overrideRules.[].overriders.imageOverrider.[].operator: With add the value is appended to the part, replace sets it, and remove clears it.
    spec.overrideRules.[].overriders.commandOverrider: Appends words to the command of the named container, or removes each equal word.
    spec.overrideRules.[].overriders.argsOverrider: Appends words to the args of the named container, or removes each equal word.
    spec.overrideRules.[].overriders.labelsOverrider: Changes the object's own labels. With add a key is set; replace and remove skip absent keys.
    spec.overrideRules.[].overriders.annotationsOverrider: Changes the object's own annotations. With add a key is set; replace and remove skip absent keys.
    spec.overrideRules.[].overriders.fieldOverrider: Patches a JSON or YAML document that a string of the object holds.
    spec.overrideRules.[].overriders.fieldOverrider.[].fieldPath: A JSON pointer to the string, such as /data/app.yaml.
    spec.overrideRules.[].overriders.fieldOverrider.[].json: Operations on a JSON document, each at a JSON pointer into it.
    spec.overrideRules.[].overriders.fieldOverrider.[].yaml: Operations on a YAML document, each at a JSON pointer into it. Comments are kept.
    spec.overrideRules.[].overriders.plaintext: JSON Patch operations on the object. They may not change its name, namespace or kind.
    spec.overrideRules.[].overriders.plaintext.[].path: A JSON pointer, such as /spec/replicas. Write a slash in a key as ~1.
