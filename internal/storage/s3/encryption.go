package s3

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Encryption is what the server is asked to encrypt objects with.
type Encryption struct {
	// Algorithm is spelled as in fs.s3a.encryption.algorithm.
	Algorithm string `json:"encryption,omitempty"`
	// Key names a KMS key, or is the customer's key in base64.
	Key secret `json:"encryptionKey,omitempty"`
	// Context is a KMS encryption context, as its header has it.
	Context string `json:"encryptionContext,omitempty"`
}

type secret string

func (secret) String() string { return "[hidden]" }

const customerKey = "SSE-C"

// serverAlgorithms has S3's name for each algorithm whose keys the server holds.
var serverAlgorithms = map[string]string{"AES256": "AES256", "SSE-KMS": "aws:kms", "DSSE-KMS": "aws:kms:dsse"}

// EncryptionOf returns what Hadoop's properties ask for in a bucket.
func EncryptionOf(property func(name string) string, bucket string) (Encryption, error) {
	s3a := bucketProperties(property, bucket)
	algorithm := s3a("encryption.algorithm", "server-side-encryption-algorithm")
	key, kmsContext := s3a("encryption.key", "server-side-encryption.key"), s3a("encryption.context")
	e := Encryption{Algorithm: strings.ToUpper(algorithm)}
	switch e.Algorithm {
	case "", "AES256":
	case customerKey:
		if raw, err := base64.StdEncoding.DecodeString(key); err != nil || len(raw) != 32 {
			return e, errors.New("SSE-C needs a key of 32 bytes, in base64, in fs.s3a.encryption.key")
		}
		e.Key = secret(key)
	case "SSE-KMS", "DSSE-KMS":
		e.Key = secret(key)
		if kmsContext == "" {
			break
		}
		pairs := map[string]string{}
		for pair := range strings.SplitSeq(kmsContext, ",") {
			name, value, ok := strings.Cut(pair, "=")
			if !ok {
				return e, errors.New("fs.s3a.encryption.context must look like name=value,name=value")
			}
			pairs[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
		encoded, err := json.Marshal(pairs)
		e.Context = base64.StdEncoding.EncodeToString(encoded)
		return e, err
	default:
		// Reads are refused too: what a client has encrypted would be taken for data.
		return e, fmt.Errorf("fs.s3a.encryption.algorithm is %q, but only AES256, SSE-KMS, DSSE-KMS and SSE-C are supported", algorithm)
	}
	return e, nil
}

// setHeaders adds what an operation needs. S3 refuses these headers on any other.
func (e Encryption) setHeaders(operation string, header http.Header) {
	const prefix = "X-Amz-Server-Side-Encryption"
	creates := slices.Contains([]string{"PutObject", "CopyObject", "CreateMultipartUpload"}, operation)
	if e.Algorithm != customerKey {
		for name, value := range map[string]string{
			prefix: serverAlgorithms[e.Algorithm], prefix + "-Aws-Kms-Key-Id": string(e.Key), prefix + "-Context": e.Context,
		} {
			if creates && value != "" {
				header.Set(name, value)
			}
		}
		return
	}
	if creates || slices.Contains([]string{"GetObject", "HeadObject", "UploadPart"}, operation) {
		raw, _ := base64.StdEncoding.DecodeString(string(e.Key))
		header.Set(prefix+"-Customer-Algorithm", "AES256")
		header.Set(prefix+"-Customer-Key", string(e.Key))
		header.Set(prefix+"-Customer-Key-Md5", contentMD5(raw))
	}
}

func (e Encryption) addMiddleware(stack *middleware.Stack) error {
	if e.Algorithm == "" {
		return nil
	}
	return stack.Build.Add(middleware.BuildMiddlewareFunc("Encryption",
		func(ctx context.Context, in middleware.BuildInput, next middleware.BuildHandler) (middleware.BuildOutput, middleware.Metadata, error) {
			if request, ok := in.Request.(*smithyhttp.Request); ok {
				e.setHeaders(stack.ID(), request.Header)
			}
			return next.HandleBuild(ctx, in)
		}), middleware.After)
}
