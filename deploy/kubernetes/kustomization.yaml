apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tetherline
resources:
  - namespace.yaml
  - rbac.yaml
  - daemon.yaml
  - agents.yaml
configMapGenerator:
  - name: config
    files:
      - config.toml
# Set newName to where you pushed the two images.
images:
  - name: tetherline
    newTag: 0.1.0
  - name: tetherline-agent
    newTag: 0.1.0
