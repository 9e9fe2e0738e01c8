apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hopfeed
spec:
  serviceName: hopfeed
  podManagementPolicy: Parallel # in order, pod 0 would wait for peers that never start
  selector:
    matchLabels:
      app.kubernetes.io/name: hopfeed
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hopfeed
        app.kubernetes.io/component: server
    spec:
      enableServiceLinks: false # they would set HOPFEED_* variables
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: hopfeed
      containers:
        - name: server
          image: hopfeed
          command: [/usr/local/bin/hopfeed, serve]
          args:
            - $(DATA_SET)
            - --part=$(PART)
            - --listen=0.0.0.0:7070
            - --peers=$(PEERS)
            - --state=/state
            - --cache-dir=/cache
          envFrom:
            - configMapRef: {name: hopfeed}
            - secretRef: {name: hopfeed-s3, optional: true} # AWS_* variables, unless the pod has a role
          env:
            - name: PART
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
            - name: HOPFEED_TOKEN
              valueFrom:
                secretKeyRef: {name: hopfeed-token, key: token}
          ports:
            - name: http
              containerPort: 7070
          startupProbe: # a server answers once it has copied its part; this allows an hour
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 720
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: # see docs/sizing.md; the mapped files count as the pod's memory
            requests: {cpu: "2", memory: 4Gi, ephemeral-storage: 10Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /cache}
            - {name: state, mountPath: /state}
      volumes:
        - name: cache # on the node's own disk
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
