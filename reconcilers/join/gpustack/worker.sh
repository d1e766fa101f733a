# shellcheck shell=bash disable=SC2154 # gpustack.c writes the settings
# Runs GPUStack's worker in a container.

claim() {
  docker info >/dev/null
  if docker container inspect gpustack-worker >/dev/null 2>&1; then
    fail 'this host already has a container named gpustack-worker; remove it first'
  fi
  # On a kept volume or a used host, these would bring back another machine's identity.
  rm -f /var/lib/gpustack/worker_{uuid,name,token}
}

join() {
  local path options=()
  case $gpu_vendor in
  nvidia) options+=(--runtime nvidia) ;;
  amd) options+=(--runtime amd --volume /opt/rocm:/opt/rocm:ro) ;;
  esac
  for path in "${mounts[@]}"; do
    # The option is a line of CSV.
    path=${path//\"/\"\"}
    options+=(--mount "type=bind,\"source=$path\",\"target=$path\"")
  done
  write_secret /var/lib/gpustack/config.yaml "$config"
  docker rm --force gpustack-worker || true
  docker run --detach --name gpustack-worker --restart=unless-stopped --privileged --network=host \
    --env GPUSTACK_RUNTIME_DEPLOY_MIRRORED_NAME=gpustack-worker "${options[@]}" \
    -- "$image" --config-file=/var/lib/gpustack/config.yaml
}

leave() {
  docker info >/dev/null
  if docker container inspect gpustack-worker >/dev/null 2>&1; then
    docker rm --force gpustack-worker
  fi
  # The worker runs models in containers of their own, which outlive it.
  docker ps --all --quiet --filter label=runtime.gpustack.ai/workload | xargs -r docker rm --force
  rm -f /var/lib/gpustack/{config.yaml,worker_uuid,worker_name,worker_token}
}
