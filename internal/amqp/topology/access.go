package topology

import (
	"crypto"
	_ "crypto/md5" // RabbitMQ's three password hashes register themselves with package crypto.
	_ "crypto/sha256"
	_ "crypto/sha512"
	"crypto/subtle"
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
	// DefaultQueueType applies to a declare that names no type. Empty means classic.
	DefaultQueueType string
}

// User is someone who can log in. Without a PasswordHash, no password is right.
type User struct {
	Name string
	// PasswordHash is four bytes of salt, then the hash of that salt and the password.
	PasswordHash []byte
	Algorithm    crypto.Hash
	// Impersonator may publish with another's user-id.
	Impersonator bool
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
