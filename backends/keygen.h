/* Fresh RSA keys of 2,048 bits. Making one takes a tenth of a second or so. */
#pragma once

/* A private key in PEM, as rsa.h takes it. Free it with secret_free. */
char *keygen_rsa(void);
/* An authorized_keys line whose private half no longer exists, for a cloud that demands one. */
char *keygen_unusable_ssh_key(void);
