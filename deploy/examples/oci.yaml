# One A10 on OCI, which is billed until the Fleet is deleted. First fill in the compartment, and:
#   kubectl create secret generic oci --from-literal=tenancy="$OCI_TENANCY" \
#     --from-literal=user="$OCI_USER" --from-file=privateKey=oci_api_key.pem
# docs/clouds/oci.md lists the policy that the user needs.
apiVersion: gpufleet.dev/v1alpha1
kind: Backend
metadata:
  name: oci
spec:
  type: oci
  secretRef:
    name: oci
  regions: [us-ashburn-1]
  oci:
    compartmentID: ocid1.compartment.oc1..example
---
apiVersion: gpufleet.dev/v1alpha1
kind: Fleet
metadata:
  name: a10
spec:
  nodes: 1
  backends: [oci]
  resources:
    gpu: "A10:1"
  maxPrice: 2
