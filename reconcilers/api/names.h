/* The names in the API. Users' manifests and scripts depend on each of them. */
#pragma once

#define API_GROUP "gpufleet.dev"
#define API_VERSION API_GROUP "/v1alpha1"

#define FINALIZER API_GROUP "/cleanup"
#define LABEL_FLEET API_GROUP "/fleet"
#define LABEL_RUN API_GROUP "/run"         /* on the Fleet that a Run owns, and on its Instances */
#define LABEL_CURRENT API_GROUP "/current" /* on the Usage that is still written */
#define LABEL_MONTH API_GROUP "/month"     /* on the others */
#define LABEL_RETAIN API_GROUP "/retain"   /* on a ConfigMap that records a Volume's Retain */
#define LABEL_MESH API_GROUP "/mesh"       /* on a ConfigMap: the Cluster whose mesh it is about */
#define ANNOTATION_PAUSED API_GROUP "/paused"
#define ANNOTATION_SPEC_DIGEST API_GROUP "/shape"
#define ANNOTATION_PROTECT API_GROUP "/protect"
#define ANNOTATION_DELETE_FIRST API_GROUP "/delete-first"
/* On a Fleet: the volumes that may get a blank disk beside a Volume that it no longer names. */
#define ANNOTATION_START_BLANK API_GROUP "/start-blank"
/* On a Backend: it may go although retained or orphaned machines are still running. */
#define ANNOTATION_LEAVE_MACHINES API_GROUP "/leave-machines"
#define ANNOTATION_DO_NOT_DISRUPT API_GROUP "/do-not-disrupt" /* on a pod */
/* On an Instance that was adopted beyond its Fleet's `nodes`: what `nodes` was then. */
#define ANNOTATION_HELD_AT_NODES API_GROUP "/held-at-nodes"
/* On an Instance whose original was found in time, and that goes once its work has ended. */
#define ANNOTATION_DISPLACED API_GROUP "/displaced"
/* The controller's own, on an Instance of a Fleet with `autoscale`. */
#define ANNOTATION_RENTED_FOR API_GROUP "/rented-for"
#define ANNOTATION_IDLE_SINCE API_GROUP "/idle-since"
#define ANNOTATION_IDLE_CORDON API_GROUP "/idle-cordon"
/* On a Run: a new value resumes it after idleTimeout. */
#define ANNOTATION_WAKE API_GROUP "/wake"
/* On the Fleet that a Run owns: a digest of the `machines` that its spec was written from. */
#define ANNOTATION_MACHINES API_GROUP "/machines"

/* On each CRD. Raise both whenever the controller comes to rely on a new field. */
#define ANNOTATION_SCHEMA API_GROUP "/schema"
#define SCHEMA_VERSION 2

#define REASON_READY "Ready"
#define REASON_ACCESS_NOT_REVOKED "AccessNotRevoked"
#define REASON_ACCOUNT_CHANGED "AccountChanged"
#define REASON_BACKEND_NOT_READY "BackendNotReady"
#define REASON_BUDGET_EXCEEDED "BudgetExceeded"
#define REASON_CLOUD_UNREACHABLE "CloudUnreachable"
#define REASON_CLUSTER_NOT_READY "ClusterNotReady"
#define REASON_CREDENTIALS_MISSING "CredentialsMissing"
#define REASON_CREDENTIALS_REJECTED "CredentialsRejected"
#define REASON_DELETE_FAILING "DeleteFailing"
#define REASON_DRAINING "Draining"
#define REASON_ENDPOINT_NOT_ALLOWED "EndpointNotAllowed"
#define REASON_INVALID_SPEC "InvalidSpec"
#define REASON_LAUNCH_FAILING "LaunchFailing"
#define REASON_MACHINES_NOT_READY "MachinesNotReady"
#define REASON_NO_CAPACITY "NoCapacity"
#define REASON_NO_MATCHING_OFFER "NoMatchingOffer"
#define REASON_OWNER_CONFLICT "OwnerConflict"
#define REASON_PAUSED "Paused"
#define REASON_PEERS_UNREACHABLE "PeersUnreachable"
#define REASON_PROVISIONING "Provisioning"
#define REASON_QUOTA_EXCEEDED "QuotaExceeded"
#define REASON_SETUP_FAILED "SetupFailed"
#define REASON_SURPLUS_HELD "SurplusHeld"
#define REASON_UPDATING "Updating"
#define REASON_VOLUME_LOST "VolumeLost"
#define REASON_VOLUME_NOT_READY "VolumeNotReady"

/* Only for Runs. A machine reports further causes of failure: backends/common/rank/machine. */
#define REASON_COMMAND_FAILED "CommandFailed"
#define REASON_COMPLETED "Completed"
#define REASON_DEADLINE_EXCEEDED "DeadlineExceeded"
#define REASON_DELETED "Deleted"
#define REASON_FLEET_CONFLICT "FleetConflict"
#define REASON_INPUT_MISSING "InputMissing"
#define REASON_MACHINE_LOST "MachineLost"
#define REASON_MACHINE_UNREACHABLE "MachineUnreachable"
#define REASON_PREEMPTED "Preempted"
#define REASON_PREPARING "Preparing"
#define REASON_QUEUED "Queued"
#define REASON_RUNNING "Running"
#define REASON_STOPPING "Stopping"
#define REASON_SUSPENDED "Suspended"
