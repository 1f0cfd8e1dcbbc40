# Counts each node and each of its containers. The image holds tally-static as /tally.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: tally
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: tally}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tally}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9753"}
    spec:
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      containers:
        - name: tally
          image: tally:local
          imagePullPolicy: Never # until you name an image in your own registry
          command: [/tally, serve]
          args:
            - --listen=0.0.0.0:9753
            - --event=cpu-clock,cache-misses
            - --metrics=ipc,watts,memory_bandwidth
            # The node, then containers under the systemd and the cgroupfs drivers.
            - --cgroup=/,kubepods.slice/**/*.scope,kubepods/**/pod*/*
          ports:
            - {name: metrics, containerPort: 9753}
          readinessProbe:
            httpGet: {path: /, port: metrics}
          resources:
            requests: {cpu: 10m, memory: 128Mi}
          securityContext:
            runAsUser: 0 # Kubernetes gives added capabilities to no other user
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [PERFMON]}
          volumeMounts:
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
      volumes:
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
