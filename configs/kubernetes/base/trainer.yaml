# sampler-bench stands in for your trainer: it takes batches through the loader and reports on them.
apiVersion: batch/v1
kind: Job
metadata:
  name: trainer
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 6
  template:
    spec:
      restartPolicy: OnFailure
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: trainer
          image: hopfeed
          command: [/usr/local/bin/sampler-bench]
          args:
            - http://hopfeed-0.hopfeed:7070
            - --rank=$(JOB_COMPLETION_INDEX)
            - --world-size=2
            - --fanouts=10,5
            - --features=feat
            - --batches=200
          env:
            - name: HOPFEED_TOKEN
              valueFrom:
                secretKeyRef: {name: hopfeed-token, key: token}
          resources:
            requests: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
