/* The script by which a machine joins, with kubeadm or as a k3s agent. */
#pragma once

#include "reconcilers/join/method.h"

int kubernetes_admit(struct join *join, const struct joiner *joiner, struct buf *script,
                     struct err *err);
