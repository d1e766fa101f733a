/* The words of the API. Users' manifests and scripts depend on each of them. */
#pragma once

#define API_GROUP "gpufleet.dev"
#define API_VERSION API_GROUP "/v1alpha1"

#define FINALIZER API_GROUP "/cleanup"
#define LABEL_FLEET API_GROUP "/fleet"
#define ANNOTATION_PAUSED API_GROUP "/paused"
#define ANNOTATION_PROTECT API_GROUP "/protect"
#define ANNOTATION_DELETE_FIRST API_GROUP "/delete-first"

/* On each CRD. Raise both whenever the controller comes to rely on a new field. */
#define ANNOTATION_SCHEMA API_GROUP "/schema"
#define SCHEMA_VERSION 1

#define REASON_READY "Ready"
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
#define REASON_PROVISIONING "Provisioning"
#define REASON_QUOTA_EXCEEDED "QuotaExceeded"
#define REASON_UPDATING "Updating"
