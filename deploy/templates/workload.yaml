---
apiVersion: v1
kind: Service
metadata: «metadata»
spec:
  clusterIP: None
  # A node with no frames is not ready, and its neighbours must still find it.
  publishNotReadyAddresses: true
  selector: «selector»
  ports: [{name: grpc, port: 7400}, {name: http, port: 7480}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: «metadata»
spec:
  serviceName: «service»
  replicas: 1
  selector: {matchLabels: «selector»}
  template:
    metadata: {labels: «labels»}
    spec:
      nodeSelector: «node_selector»
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        supplementalGroups: «groups»
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: crossview
          image: «image»
          imagePullPolicy: IfNotPresent
          args: «arguments»
          env: «environment»
          securityContext: «privileges»
          resources: «resources»
          ports: [{name: grpc, containerPort: 7400}, {name: http, containerPort: 7480}]
          # A new node answers only once the coordinator has given it a place.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: «ready», port: http}, timeoutSeconds: 5}
          volumeMounts:
            - {name: state, mountPath: /var/lib/crossview}
            - {name: own, mountPath: /etc/crossview, readOnly: true}«mounts»
      volumes:
        - {name: own, secret: {secretName: «service», defaultMode: 0440}}«volumes»
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: «storage»}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: «metadata»
spec:
  podSelector: {matchLabels: «selector»}
  policyTypes: [Ingress, Egress]
  ingress: «ingress»
  egress: «egress»
