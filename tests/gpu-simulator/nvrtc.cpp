// Stands in for libcaffe2_nvrtc.so. It compiles CUDA source for the CPU with `compile`, and keeps what it has compiled.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

namespace {

enum Status { SUCCESS = 0, COMPILATION_FAILED = 6 };

struct Program {
  std::string source, library, log;
};

// SIM_BUG is `OLD=>NEW`: a card that runs the kernels as if their text were other than it is.
void plant_bug(std::string &source) {
  const char *given = std::getenv("SIM_BUG");
  if (!given)
    return;
  std::string bug = given, old = bug.substr(0, bug.find("=>"));
  if (size_t at = source.find(old); at != std::string::npos)
    source.replace(at, old.size(), bug.substr(old.size() + 2));
}

std::string quoted(const std::string &path) {
  std::string text = "'";
  for (char c : path)
    text += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return text + "'";
}

} // namespace

extern "C" {

int nvrtcVersion(int *major, int *minor) {
  *major = 13, *minor = 0;
  return SUCCESS;
}

int nvrtcCreateProgram(Program **program, const char *source, const char *, int, const char **, const char **) {
  *program = new Program{source, "", ""};
  plant_bug((*program)->source);
  return SUCCESS;
}

int nvrtcCompileProgram(Program *program, int, const char **) {
  std::string stem = SIMULATOR "/kernels/" + std::to_string(std::hash<std::string>()(program->source));
  program->library = stem + ".so";
  if (access(program->library.c_str(), R_OK) == 0)
    return SUCCESS;
  std::string source = stem + "-" + std::to_string(getpid()) + ".cu";
  std::ofstream(source) << program->source;
  std::string command = quoted(SIMULATOR "/compile") + " " + quoted(source) + " " + quoted(program->library) + " 2>&1";
  FILE *compiler = popen(command.c_str(), "r");
  for (int c; (c = std::fgetc(compiler)) != EOF;)
    program->log += char(c);
  return pclose(compiler) == 0 ? SUCCESS : COMPILATION_FAILED;
}

int nvrtcGetProgramLogSize(Program *program, size_t *size) {
  *size = program->log.size() + 1;
  return SUCCESS;
}

int nvrtcGetProgramLog(Program *program, char *log) {
  std::strcpy(log, program->log.c_str());
  return SUCCESS;
}

int nvrtcGetCUBINSize(Program *program, size_t *size) {
  *size = program->library.size() + 1;
  return SUCCESS;
}

int nvrtcGetCUBIN(Program *program, char *code) {
  std::strcpy(code, program->library.c_str());
  return SUCCESS;
}

int nvrtcDestroyProgram(Program **program) {
  delete *program;
  return SUCCESS;
}
}
