package identity

import "time"

// Invitee is the role of a host that has been invited to become the node of the
// same name, and may do nothing else.
const Invitee Role = "invitee"

// ServiceLifetime is how long a service's first credentials last.
const ServiceLifetime = 10 * 365 * 24 * time.Hour
