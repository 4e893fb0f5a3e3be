package kerberos

import (
	"encoding/binary"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

var (
	ada         = Principal{"ada", "R"}
	granter     = Principal{"krbtgt/R", "R"}
	emptyTicket = messages.Ticket{TktVNO: 5, Realm: "R", SName: granter.wire()}
)

func TestAShortAnswerFromTheKDCIsAnError(t *testing.T) {
	reply := messages.ASRep{KDCRepFields: messages.KDCRepFields{
		PVNO: 5, MsgType: msgtype.KRB_AS_REP, CRealm: "R", CName: ada.wire(), Ticket: emptyTicket,
		EncPart: types.EncryptedData{EType: etypeID.AES256_CTS_HMAC_SHA1_96, KVNO: 1, Cipher: []byte{1}},
	}}
	answer, err := reply.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	kdc, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer kdc.Close()
	go func() {
		if _, client, err := kdc.ReadFrom(make([]byte, 4096)); err == nil {
			_, _ = kdc.WriteTo(answer, client)
		}
	}()
	keys := keytab.New()
	if err := keys.AddEntry(ada.Name, ada.Realm, "password", time.Now(), 1, etypeID.AES256_CTS_HMAC_SHA1_96); err != nil {
		t.Fatal(err)
	}
	data, err := keys.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	login := &Login{
		Principal: ada, Keytab: write(t, t.TempDir()+"/keytab", string(data)),
		profile: profile{"realms R kdc": {kdc.LocalAddr().String()}, "libdefaults dns_lookup_kdc": {"no"}},
	}
	if _, err := login.Ticket(Principal{"nn/host", "R"}); err == nil || !strings.Contains(err.Error(), "the KDC's answer is malformed") {
		t.Errorf("got %v", err)
	}
}

// cacheUntil returns a ticket cache of version 4 with one ticket of ada's.
func cacheUntil(t *testing.T, expires time.Time) string {
	number := func(n int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }
	text := func(s string) string { return number(len(s)) + s }
	ticket, err := emptyTicket.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	client, server := number(1)+number(1)+text("R")+text("ada"), number(1)+number(2)+text("R")+text("krbtgt")+text("R")
	key, times := "\x00\x12"+text(""), strings.Repeat(number(int(expires.Unix())), 4)
	const noFlagsAddressesOrRights = "\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	return "\x05\x04\x00\x00" + client + client + server + key + times + noFlagsAddressesOrRights + text(string(ticket)) + text("")
}

func TestALoginLapsesWithItsCache(t *testing.T) {
	login := &Login{Principal: ada, Cache: t.TempDir() + "/cache"}
	for _, left := range []time.Duration{time.Hour, -time.Hour, time.Hour} {
		write(t, login.Cache, cacheUntil(t, time.Now().Add(left)))
		if got := login.Lapsed(); got != (left < 0) {
			t.Errorf("with %v left: got %t", left, got)
		}
	}
	if (&Login{Keytab: "keytab"}).Lapsed() {
		t.Error("a keytab has lapsed")
	}
}
