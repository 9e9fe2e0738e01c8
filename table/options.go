package table

// Options are the settings of the tables that a process owns. Each limit is per part.
type Options struct {
	// State is the folder that keeps the tables, created if missing. Without it they are in
	// memory only.
	State string
	// Mutable names the node columns that accept pushes. The data set's files never change.
	Mutable []string
	// NoSync acknowledges a push before the disk has it. It still survives the death of the
	// process, but not a loss of power.
	NoSync bool

	MaxBytes   int64 // memory for the rows of all tables; half the machine's unless set
	MaxTables  int   // 1,024 unless set
	MaxClients int   // per table, the clients whose last push is remembered; 100,000 unless set
	MaxChanges int   // per table, the changed ids kept for subscribers; 4 Mi unless set
	LogBytes   int64 // how far a table's file may outgrow twice its rows; 256 MiB unless set
}
