# Teaches Navarch a kind that has no scale subresource and no conditions. See docs/reference/kinds.md.
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: cache
spec:
  target:
    apiVersion: kinds.example.com/v1
    kind: Cache
  customizations:
    replicaResource:
      luaScript: |
        local kube = require("kube")
        function GetReplicas(cache)
          return cache.spec.shards, kube.accuratePodRequirements(cache.spec.pod)
        end
    replicaRevision:
      luaScript: |
        function ReviseReplica(cache, replicas)
          cache.spec.shards = replicas
          return cache
        end
    retention:
      luaScript: |
        function Retain(desired, observed)
          desired.spec.paused = observed.spec.paused
          return desired
        end
    statusReflection:
      luaScript: |
        function ReflectStatus(cache)
          return {serving = (cache.status or {}).serving or 0}
        end
    healthInterpretation:
      luaScript: |
        function InterpretHealth(cache)
          return (cache.status or {}).serving == cache.spec.shards
        end
    statusAggregation:
      luaScript: |
        function AggregateStatus(cache, items)
          cache.status = {serving = 0}
          for _, item in ipairs(items or {}) do
            cache.status.serving = cache.status.serving + (item.status and item.status.serving or 0)
          end
          return cache
        end
    dependencyInterpretation:
      luaScript: |
        local kube = require("kube")
        function GetDependencies(cache)
          return kube.getPodDependencies(cache.spec.pod, cache.metadata.namespace)
        end
