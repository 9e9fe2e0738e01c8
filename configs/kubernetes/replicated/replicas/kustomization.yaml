# The base's StatefulSet once more, under another name and without tables of its own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
patches:
  - target: {kind: StatefulSet}
    patch: |-
      - {op: replace, path: /metadata/name, value: hopfeed-replica}
      - {op: replace, path: /spec/selector/matchLabels/app.kubernetes.io~1component, value: replica}
      - {op: replace, path: /spec/template/metadata/labels/app.kubernetes.io~1component, value: replica}
      - {op: test, path: /spec/template/spec/containers/0/args/4, value: --state=/state}
      - {op: replace, path: /spec/template/spec/containers/0/args/4, value: --read-only}
      - {op: remove, path: /spec/template/spec/containers/0/volumeMounts/1}
      - {op: remove, path: /spec/volumeClaimTemplates}
  - target: {kind: Service|Job|PodDisruptionBudget|ConfigMap}
    patch: |-
      $patch: delete
      kind: Any
      metadata: {name: any}
