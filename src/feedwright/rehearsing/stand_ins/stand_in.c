/* Every stand-in is made of this. When it is run or loaded, it hands its process over to the rehearsal's helper.
   Outside a rehearsal it says what it is, and ends the process. It needs no header, so any sysroot will do. */
int execve(const char *, char *const *, char *const *);
long write(int, const void *, unsigned long);
void _exit(int);

/* Each copy gets its own number in place of the zeros. */
static char marker[] = "feedwright-stand-in:000000000000000000";
static const char variable[] = "FEEDWRIGHT_REHEARSAL_HELPER=";
static const char refusal[] = "this is a stand-in from `feedwright rehearse`, and holds no real code\n";

#ifdef PROGRAM
#define ACTION "run"
#define EARLY ".preinit_array" /* before the libraries that it needs, which are stand-ins too */
int main(void) { return 86; }
#else
#define ACTION "loaded"
#define EARLY ".init_array"
__attribute__((weak, visibility("hidden"))) char feedwright_stand_in = 1; /* so that an archive gets an index */
#endif

static void start(int count, char **words, char **environment) {
  char *command[count + 4];
  int at;
  command[1] = ACTION;
  command[2] = marker;
  for (at = 0; at < count; at++) command[at + 3] = words[at];
  command[count + 3] = 0;
  /* The helper must not load stand-ins itself, so LD_PRELOAD and its kin become _D_PRELOAD until it puts them back. */
  for (char **entry = environment; entry && *entry; entry++)
    if ((*entry)[0] == 'L' && (*entry)[1] == 'D' && (*entry)[2] == '_') (*entry)[0] = '_';
  for (char **entry = environment; entry && *entry; entry++) {
    for (at = 0; variable[at] && variable[at] == (*entry)[at]; at++) continue;
    command[0] = *entry + at;
    if (!variable[at]) execve(command[0], command, environment);
  }
  write(2, refusal, sizeof refusal - 1);
  _exit(86);
}

__attribute__((section(EARLY), used)) static void (*on_start)(int, char **, char **) = start;
