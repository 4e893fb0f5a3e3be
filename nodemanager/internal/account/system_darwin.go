package account

import "errors"

// Supported says whether containers can run as other accounts on this system.
const Supported = false

func admit(string, uint32, uint16) error { return errors.ErrUnsupported }

// CanLendIn reports whether dir's file system may have the access lists that Lend needs.
func CanLendIn(string) bool { return false }

// Look runs look, since the account can only be the NodeManager's own.
func (*Account) Look(look func() error) error { return look() }
