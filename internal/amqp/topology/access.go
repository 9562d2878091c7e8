package topology

import (
	"crypto"
	_ "crypto/md5" // RabbitMQ's three password hashes register themselves with package crypto.
	_ "crypto/sha256"
	_ "crypto/sha512"
	"crypto/subtle"
	"slices"
)

// Access is the virtual hosts, and who may use them.
type Access struct {
	Vhosts []Vhost
	// Users replace those of the same name, and start without permissions.
	Users       []User
	Permissions []Permission
}

// Vhost is a virtual host.
type Vhost struct {
	Name string
	// DefaultQueueType applies to a declare that names no type. Empty leaves it to the node.
	DefaultQueueType string
	// Description and Tags only label it.
	Description string
	Tags        []string
}

// Logins is what a node's settings say about logging in.
type Logins struct {
	// Permission names the one user and the one vhost that a fresh node has.
	Permission
	Password string
	Tags     []string
	// LoopbackUsers cannot log in from other machines.
	LoopbackUsers []string
	// AnonymousUser and AnonymousPassword stand behind the SASL mechanism ANONYMOUS.
	AnonymousUser, AnonymousPassword string
}

// DefaultLogins are those of a node without settings.
func DefaultLogins() Logins {
	const guest = "guest"
	return Logins{
		Permission: FullPermission(guest, "/"), Password: guest, Tags: []string{"administrator"}, LoopbackUsers: []string{guest},
		AnonymousUser: guest, AnonymousPassword: guest,
	}
}

// User is someone who can log in. Without a PasswordHash, no password is right.
type User struct {
	Name string
	// PasswordHash is four bytes of salt, then the hash of that salt and the password.
	PasswordHash []byte
	Algorithm    crypto.Hash
	// Tags give rights in the management API. An "impersonator" may publish with another's user-id.
	Tags []string
}

// HasTag reports whether the user has any of the tags.
func (u *User) HasTag(tags ...string) bool {
	return slices.ContainsFunc(u.Tags, func(tag string) bool { return slices.Contains(tags, tag) })
}

// HashAlgorithms gives the hash behind each of RabbitMQ's names for one.
var HashAlgorithms = map[string]crypto.Hash{
	"rabbit_password_hashing_sha256": crypto.SHA256,
	"rabbit_password_hashing_sha512": crypto.SHA512,
	"rabbit_password_hashing_md5":    crypto.MD5,
}

const saltSize = 4

// SetPassword stores the password as a hash.
func (u *User) SetPassword(password string) {
	u.Algorithm = crypto.SHA256
	u.PasswordHash = u.hash(make([]byte, saltSize), password)
}

// HasValidHash reports whether PasswordHash has the size that Algorithm gives.
func (u *User) HasValidHash() bool {
	return u.Algorithm.Available() && len(u.PasswordHash) == saltSize+u.Algorithm.Size()
}

// CheckPassword reports whether the password is the user's. An empty one never is.
func (u *User) CheckPassword(password string) bool {
	return password != "" && u.HasValidHash() &&
		subtle.ConstantTimeCompare(u.PasswordHash, u.hash(u.PasswordHash[:saltSize:saltSize], password)) == 1
}

func (u *User) hash(salt []byte, password string) []byte {
	hash := u.Algorithm.New()
	hash.Write(salt)
	hash.Write([]byte(password))
	return hash.Sum(salt)
}

// Permission lets a user into a vhost. Each [Pattern] picks the names that the user may configure, write to or read
// from, and an empty one picks none.
type Permission struct {
	User, Vhost            string
	Configure, Write, Read string
}

// FullPermission lets a user do anything in a vhost.
func FullPermission(user, vhost string) Permission {
	return Permission{User: user, Vhost: vhost, Configure: ".*", Write: ".*", Read: ".*"}
}
