/* SSH keys. Those that we generate are Ed25519. */
#pragma once

#include "base/err.h"

/* A new private key, in OpenSSH's format. Free it with secret_free. */
char *ssh_key_generate(void);
/* The authorized_keys line, without a comment, for a private key in OpenSSH's format or PEM. */
int ssh_key_public(const char *private_key, char **public_key, struct err *err);
/* Checks that `line` is one public key, and gives it back without surrounding white space. */
int ssh_key_check_public(const char *line, char **clean, struct err *err);
/* The classic fingerprint: MD5, as hexadecimal pairs between colons. */
int ssh_key_fingerprint_md5(const char *public_key, char **fingerprint, struct err *err);
/* A private key as SSH libraries want it: no byte order mark, no CR. Free it with secret_free. */
char *ssh_key_clean_private(const char *private_key);
/* A public key, without a comment, from the bytes that stand for it on the wire. */
int ssh_key_from_blob(const void *blob, size_t len, char **public_key, struct err *err);
