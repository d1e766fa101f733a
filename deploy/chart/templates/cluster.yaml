{{- /* Helm never upgrades what is in a chart's crds/ folder, so the CRDs are templates. */}}
{{- if .Values.clusterResources }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- else }}
{{- fail "the links in the chart's files/ folder were lost: install from a checkout, or from the output of `helm package`" }}
{{- end }}
---
{{ .Files.Get "files/roles.yaml" }}
{{- end }}
