# Written from the types in github.com/openkruise/kruise-api v1.8.0.
# The general rule has its replicas, from the scale subresource, and adds up its status.
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: kruise-cloneset
spec:
  target: {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet}
  customizations:
    healthInterpretation:
      luaScript: |
        function InterpretHealth(set)
          local spec, status = set.spec or {}, set.status or {}
          local replicas = spec.replicas or 1
          -- A partition keeps that many Pods, or that share of them rounded up, at the old revision.
          local held = (spec.updateStrategy or {}).partition or 0
          if type(held) == "string" then
            held = math.ceil(replicas * tonumber(string.match(held, "^(%d+)%%$") or "0") / 100)
          end
          local expected = status.expectedUpdatedReplicas or replicas - held
          return (status.observedGeneration or 0) >= (set.metadata.generation or 1)
            and (status.updatedReadyReplicas or 0) >= expected
            and (status.availableReplicas or 0) >= replicas
        end
    dependencyInterpretation:
      luaScript: |
        local kube = require("kube")

        function GetDependencies(set)
          local spec, perPod, all = set.spec or {}, {}, {}
          for _, claim in ipairs(spec.volumeClaimTemplates or {}) do
            perPod[(claim.metadata or {}).name or ""] = true
          end
          for _, dependency in ipairs(kube.getPodDependencies(spec.template or {}, set.metadata.namespace)) do
            if dependency.kind ~= "PersistentVolumeClaim" or not perPod[dependency.name] then
              table.insert(all, dependency)
            end
          end
          return all
        end
