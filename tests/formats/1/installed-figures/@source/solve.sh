echo "threads ($OMP_NUM_THREADS)"
echo "rate 95.5"
mkdir results
printf 'id,x,time,note\n2,1.05,%s,pid %s\n1,3,0,%s\n' $$ $$ "$PROCTOR_OUTPUT_DIR" >results/table
