apiVersion: kinds.example.com/v1
kind: Cache
metadata:
  name: sessions
spec:
  shards: 3
  paused: false
  pod:
    spec:
      containers:
      - name: cache
        image: cache:1
        envFrom:
        - configMapRef:
            name: cache-settings
        resources:
          requests:
            cpu: 100m
