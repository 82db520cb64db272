# Builds the stand-in runtime as ROCm 5.7 and as ROCm 6.3, in the current folder. mod.rs runs it.
CXX = clang++-19
OBJDUMP = llvm-objdump-19
VPATH = $(dir $(MAKEFILE_LIST))
CXXFLAGS = -std=c++20 -O1 -fPIC -fno-strict-aliasing -fwrapv -ffp-contract=off -U_FORTIFY_SOURCE -DOBJDUMP='"$(OBJDUMP)"'
ifeq ($(shell uname -m),x86_64)
CXXFLAGS += -march=x86-64-v3
endif
OBJECTS = functions.o arithmetic.o operand.o access.o control.o matrix.o matrix_model.o decode.o dispatch.o module.o host.o

all: rocm-5/lib/libamdhip64.so.5 rocm-6/lib/libamdhip64.so.6

functions.o operand.o access.o matrix_model.o: CXXFLAGS += -O2
rocm-5/lib/libamdhip64.so.5: VERSION = 50731921
rocm-6/lib/libamdhip64.so.6: VERSION = 60342134

rocm-5/lib/libamdhip64.so.5 rocm-6/lib/libamdhip64.so.6: runtime.cpp symbols.map $(OBJECTS)
	mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) -O0 -DRUNTIME_VERSION=$(VERSION) -shared -Wno-attribute-alias -Wno-unknown-warning-option \
	    -Wl,-soname,$(@F) -Wl,--version-script,$(word 2,$^) $(OBJECTS) $< -o $@
